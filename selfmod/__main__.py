"""`python -m selfmod`."""

from selfmod.ui.cli.main import main

raise SystemExit(main())
