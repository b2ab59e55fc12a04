import pytest

import start

NO_TORCH = "ERROR: No matching distribution found for torch<2.16,>=2.15"


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (NO_TORCH, "PyTorch has no suitable build for Python 3."),
        (f"Retrying after connection broken by 'NewConnectionError'\n{NO_TORCH}", "not be reached"),
        (f"connection broken by 'SSLError(CERTIFICATE_VERIFY_FAILED)'\n{NO_TORCH}", "certificate"),
        ("HINT: this system does not have Windows Long Path support enabled", "too long"),
        ("OSError: [Errno 28] No space left on device", "disk is full"),
        ("ERROR: Failed building wheel for clevercsv", "run this with Python 3.14"),
    ],
)
def test_install_error_is_diagnosed(messages, cause):
    assert cause in start.diagnose_install_error(messages)
