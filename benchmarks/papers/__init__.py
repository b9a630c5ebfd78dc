"""The experiments of the two source papers, run with nullsight's solvers. docs/papers.md has the results."""
