"""`python -m linkdesc_assets` is the `linkdesc` command."""

from linkdesc_assets.cli import main

if __name__ == "__main__":
    main()
