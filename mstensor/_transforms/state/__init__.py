"""The Python state that a traced function can reach, and the guards that notice a change in it.

`watching` reports each piece of user code as it starts, and `names` reads the names that this code uses. `reach`
follows those names from the function and its arguments, and records every place that it passes as a slot. `guards`
reads the same slots again before each replay.
"""
