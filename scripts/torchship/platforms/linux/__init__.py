"""Linux with glibc: its shell, its compilers and ELF."""
