"""The build matrix: planning its rows, and filtering any matrix."""
