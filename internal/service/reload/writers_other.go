//go:build !linux

package reload

func writersOf(string) writers { return writersUnknown }
