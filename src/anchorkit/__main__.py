from anchorkit.cli import main

main()
