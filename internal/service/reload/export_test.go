package reload

// HideWriters acts as a system that does not tell who has a file open.
func (f *Files) HideWriters() { f.writersOf = func(string) writers { return writersUnknown } }

// SeesWriters reports whether this system tells.
func SeesWriters(path string) bool { return writersOf(path) != writersUnknown }
