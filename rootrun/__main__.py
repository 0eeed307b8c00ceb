from rootrun.cli import main

main()
