"""What a Hugging Face Space runs. Locally, `python app.py` is `packed-ss serve`."""

import sys

from app.commands import exit_on_bad_input
from app.commands.serve import parse_arguments, site_from
from app.page.site import Site

with exit_on_bad_input():
    site: Site = site_from(parse_arguments(sys.argv[1:] if __name__ == "__main__" else []))
    demo = site.demo
    if __name__ == "__main__":
        site.launch()
