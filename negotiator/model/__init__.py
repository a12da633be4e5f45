"""The frozen values that go into a cycle and come out of it."""
