// Package files is the commands pin, check and lock, with their outputs. It takes the
// images that package formats finds, and asks the judge about them.
package files
