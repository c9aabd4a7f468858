"""Click commands: parse, call one workflow, print."""
