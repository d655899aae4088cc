import cover


def count():
    return len(cover.TITLES)
