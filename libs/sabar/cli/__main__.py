from sabar.cli.main import main

main()
