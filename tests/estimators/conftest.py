def pytest_configure(config):
    """What scikit-learn's tests need in order to be collected."""
    config.addinivalue_line("markers", "thread_unsafe: a mark on some of scikit-learn's tests")
    config.addinivalue_line("filterwarnings", "ignore:Passing a non-Collection iterable to parametrize")
