# Nothing to build: gjs runs main.js as it is.
