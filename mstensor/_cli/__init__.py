"""The `mstensor` command. Each module is one subcommand, with `add_arguments(parser)` and `run(args)`."""
