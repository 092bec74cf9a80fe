"""``python -m jaxsmooth.cli``, for where the ``jaxsmooth`` script is not on the path."""

from jaxsmooth.cli import main

raise SystemExit(main())
