from cajole.cli import main

main()
