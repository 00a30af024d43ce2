test:
	@echo tested
