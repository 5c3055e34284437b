// Package report renders what the commands have found, for people and for tools.
//
// It decides nothing. Each function takes a finished result and writes one format.
// Names in a result come from files and clusters, so every format keeps them as
// text: no terminal, spreadsheet or browser may obey them.
package report
