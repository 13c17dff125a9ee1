"""The engine. Read it in this order: graph, operations, evaluate, sweeps, codegen, formula."""
