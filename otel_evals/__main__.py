from otel_evals.cli import main

if __name__ == "__main__":
    main()
