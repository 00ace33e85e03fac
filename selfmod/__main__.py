from selfmod.cli.main import main

raise SystemExit(main())
