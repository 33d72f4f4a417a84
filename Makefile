# Each target is one Python command, which works without make too: python tools/make.py book
PYTHON ?= python3

.PHONY: help setup book preview notebooks test lint clean

help:
	@$(PYTHON) tools/make.py --help

setup book notebooks test lint clean:
	@$(PYTHON) tools/make.py $@

preview:
	@$(PYTHON) tools/make.py preview $(CH)
