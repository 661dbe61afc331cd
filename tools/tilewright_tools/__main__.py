"""Makes `python -m tilewright_tools` the `tilewright` command."""

from tilewright_tools.cli import main

raise SystemExit(main())
