"""From spans to runs: joining traces, merging duplicates, ordering steps, finding gaps."""
