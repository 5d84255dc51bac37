// Package atomicfile replaces a file so that a reader, or a crash, sees either its old or its new content.
package atomicfile
