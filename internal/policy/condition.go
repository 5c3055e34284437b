package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/goccy/go-json/v2"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
	"google.golang.org/protobuf/proto"
)

const (
	// MaxConditionCost is what the API server allows one expression.
	MaxConditionCost = 1_000_000
	// conditionTimeout backs up the cost limit, which counts steps and not their size.
	conditionTimeout = 2 * time.Second

	nowVariable, clearedVariable = "now", "cleared"
)

// expression is CEL that gives true or false.
type expression struct {
	text        string
	environment *cel.Env
	// tree is the checked expression, encoded. That is far smaller, and has nothing for the collector to follow.
	tree      []byte
	variables []string
	isForTeam bool
}

func (e *expression) limitForTeam() { e.isForTeam = true }

func environmentOf(variables ...cel.EnvOption) func() (*cel.Env, error) {
	return sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables, cel.Variable(nowVariable, cel.TimestampType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
			cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()))...)
	})
}

func (e expression) String() string { return e.text }

// MarshalText gives the text as it was written.
func (e expression) MarshalText() ([]byte, error) { return []byte(e.text), nil }

func (e *expression) compile(text []byte, environmentOf func() (*cel.Env, error), variables string) error {
	e.text, e.variables = string(text), nil
	if e.isForTeam && len(text) > MaxTeamConditionSize {
		return fmt.Errorf("a team's condition has at most %d bytes", MaxTeamConditionSize)
	}
	environment, err := environmentOf()
	if err != nil {
		return err
	}
	tree, issues := environment.Compile(e.text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return fmt.Errorf("not valid CEL, at column %d: %s; its variables are %s", first.Location.Column()+1, strings.ToValidUTF8(first.Message, ""), variables)
	}
	if kind := tree.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return fmt.Errorf("the expression gives a %s, not true or false", kind)
	}
	for _, reference := range tree.NativeRep().ReferenceMap() {
		if reference.Name == nowVariable || reference.Name == clearedVariable {
			e.variables = append(e.variables, reference.Name)
		}
	}
	checked, err := cel.AstToCheckedExpr(tree)
	if err != nil {
		return err
	}
	e.environment = environment
	if e.tree, err = proto.Marshal(checked); err == nil {
		_, err = e.program()
	}
	return err
}

// program is made for each evaluation, since it is far larger than the tree, and answers are remembered.
func (e *expression) program() (cel.Program, error) {
	var cost uint64 = MaxConditionCost
	if e.isForTeam {
		cost = MaxTeamConditionCost
	}
	checked := new(exprpb.CheckedExpr)
	if err := proto.Unmarshal(e.tree, checked); err != nil {
		return nil, err
	}
	return e.environment.Program(cel.CheckedExprToAst(checked), cel.CostLimit(cost), cel.InterruptCheckFrequency(100))
}

// holds takes the plain values that CEL does. A missing field is an error.
func (e *expression) holds(ctx context.Context, variables map[string]any) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), conditionTimeout)
	defer cancel()
	program, err := e.program()
	if err != nil {
		return false, err
	}
	value, _, err := program.ContextEval(ctx, variables)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gives a %s, not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// Condition is a CEL expression on an attestation's predicate.
type Condition struct{ expression }

var conditionEnvironment = environmentOf(cel.Variable("predicate", cel.DynType), cel.Variable(clearedVariable, cel.ListType(cel.StringType)))

// UnmarshalText compiles the expression.
func (c *Condition) UnmarshalText(text []byte) error {
	return c.compile(text, conditionEnvironment, "predicate, now and cleared")
}

// uses is false for nil.
func (c *Condition) uses(variable string) bool {
	return c != nil && slices.Contains(c.variables, variable)
}

// Holds evaluates the condition on a predicate in JSON. cleared has the vulnerabilities that a VEX clears.
func (c *Condition) Holds(ctx context.Context, predicate []byte, now time.Time, cleared []string) (bool, error) {
	var decoded any // CEL takes plain JSON values
	if err := json.Unmarshal(predicate, &decoded); err != nil {
		return false, errors.New("the predicate is missing or malformed")
	}
	return c.holds(ctx, map[string]any{"predicate": decoded, nowVariable: now, clearedVariable: cleared})
}
