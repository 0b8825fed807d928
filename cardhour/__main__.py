from cardhour.cli import main

main()
