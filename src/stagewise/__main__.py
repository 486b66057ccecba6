"""Run the command line as ``python -m stagewise``."""

from stagewise.cli import main

main()
