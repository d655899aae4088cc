"""The built-in conventions. An earlier one wins a span's role and each field that it has."""

from otel_evals.dialects import (
    adk,
    claude_code,
    codex,
    gemini_cli,
    genai,
    haystack,
    langchain,
    langfuse,
    mcp,
    mlflow,
    opencode,
    openinference,
    openllmetry,
    pydantic_ai,
    strands,
    vercel,
)

BUILT_IN = (
    # Producers with quirks come before the convention that they follow.
    claude_code.DIALECT,
    codex.DIALECT,
    gemini_cli.DIALECT,
    opencode.DIALECT,
    pydantic_ai.DIALECT,
    strands.DIALECT,
    adk.DIALECT,
    langchain.DIALECT,
    vercel.DIALECT,
    haystack.DIALECT,
    mlflow.DIALECT,
    openllmetry.DIALECT,
    mcp.DIALECT,
    genai.DIALECT,
    openinference.DIALECT,
    langfuse.DIALECT,
    genai.UNMARKED,
)
