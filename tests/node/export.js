// One agent run through the real SDK. Usage: node export.js json|proto TOOL...
const { ROOT_CONTEXT, trace } = require("@opentelemetry/api");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [encoding, ...tools] = process.argv.slice(2);
const exporter = `@opentelemetry/exporter-trace-otlp-${encoding === "json" ? "http" : "proto"}`;
const { OTLPTraceExporter } = require(exporter);

const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const tracer = provider.getTracer("test");
const agent = tracer.startSpan("invoke_agent main", {
  attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "main" },
});
for (const tool of tools) {
  const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool };
  tracer.startSpan(`execute_tool ${tool}`, { attributes }, trace.setSpan(ROOT_CONTEXT, agent)).end();
}
agent.end();
provider.shutdown();
