def one():
    return None


def two():
    return None
