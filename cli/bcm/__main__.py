from bcm.commands import main

main()
