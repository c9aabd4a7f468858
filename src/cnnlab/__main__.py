from cnnlab.cli.main import run

run()
