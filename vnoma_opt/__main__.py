from vnoma_opt.cli.main import main

raise SystemExit(main())
