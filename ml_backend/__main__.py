from ml_backend.cli.main import main

main()
