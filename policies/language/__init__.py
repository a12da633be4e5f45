"""The macro language that HTCondor's configuration files and submit files share.

Start with `reader.ConfigReader`, which follows the statements of a file, then `macros.Macros`, which
stores and expands what they define.
"""
