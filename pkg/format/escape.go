package format

import "unicode/utf8"

// verbatim marks the bytes that stand for themselves in a JSON string.
var verbatim = func() (table [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		table[b] = b != '"' && b != '\\'
	}
	return table
}()

// appendEscaped appends text as the inside of a JSON string. encoding/json
// would allocate for every line.
func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	for {
		plain := 0
		for plain < len(text) && verbatim[text[plain]] {
			plain++
		}
		dst = append(dst, text[:plain]...)
		if text = text[plain:]; len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', text[0])
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		default:
			dst = utf8.AppendRune(dst, r)
		}
		text = text[size:]
	}
}
