"""Pull requests: publishing a run on a forge, and reading what happens to it there."""
