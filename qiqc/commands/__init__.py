"""One module for each command or family of commands: typed options in, a typed result out."""
