from linkscent.cli import main

main()
