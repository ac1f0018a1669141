from smlab.cli import main

main()
