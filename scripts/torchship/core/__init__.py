"""What every job shares: options, errors, output, processes, HTTP and GitHub."""
