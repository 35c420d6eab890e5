"""The inputs, rows, names and variables of pytorch/test-infra, translated to ours."""
