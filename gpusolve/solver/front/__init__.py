"""The front end: the pipeline that every solver runs, and what `Solver` adds to it."""
