from sfg_stream.cli import main

main()
