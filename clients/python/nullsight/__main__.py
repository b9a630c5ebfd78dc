from nullsight.cli import main

main(prog_name="nullsight")
