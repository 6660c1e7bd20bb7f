from hypothesis import settings

# No deadline: the first example of a property may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
