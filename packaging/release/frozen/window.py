import sys

from release.frozen import children

children.divert()

from ui.main import main  # noqa: E402 - a child process has no use for it

sys.exit(main())
