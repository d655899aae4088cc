import unittest

import shelf


class ShelfTest(unittest.TestCase):
    def test_count(self):
        assert shelf.count() == 2
