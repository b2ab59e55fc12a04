"""The logger for messages that are neither results nor errors.

Python shows its warnings by default; the commands also show its INFO messages.
"""

import logging

logger = logging.getLogger("whyrec")
