"""The op table, and the graph of immutable values that ops build."""
