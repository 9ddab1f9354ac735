"""One module for each input format. Each defines `READER`, a `gpuwhy.inputs.reader.Reader`.

They are found by listing this folder, and all are imported whenever a file is read. So a reader
imports whatever is slow to load inside its `read`.
"""
