package feishu

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	larkcore "github.com/larksuite/oapi-sdk-go/v3/core"
	larkim "github.com/larksuite/oapi-sdk-go/v3/service/im/v1"
	"golang.org/x/time/rate"

	"example.com/gatehouse/internal/agent/chat"
)

const (
	// maxPartBytes keeps a message under the 150 KB limit even if escaping expands each byte to
	// seven.
	maxPartBytes = 20_000
	// maxParts limits the messages per reply.
	maxParts = 5
	// maxCardBytes is the 30 KB card limit, minus a reserve for the request envelope and the
	// outcome.
	maxCardBytes = 28_000
	// Feishu allows 5 messages a second in a chat, and 1,000 replies a minute in all.
	chatMessagesPerSecond = 4
	appMessagesPerSecond  = 16
	maxAttempts           = 4

	codeAPIRateLimit     = 99991400
	codeMessageRateLimit = 230020
)

// markupPattern matches text that Feishu would render as a mention, a style or a labeled link.
var markupPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)<\s*at\s+[\w-]+\s*=|</?(at|[bius])>|\]\(\w+://`)
})

func escapeMarkup(text string) string {
	return markupPattern().ReplaceAllStringFunc(text, strings.NewReplacer("<", "＜", "](", "] (").Replace)
}

// splitText splits text into parts of at most maxPartBytes, preferring line boundaries.
// truncationNotice replaces the text that exceeds maxParts.
func splitText(text, truncationNotice string) []string {
	var parts []string
	for len(text) > maxPartBytes {
		if len(parts) == maxParts-1 {
			return append(parts, strings.ToValidUTF8(text[:maxPartBytes-len(truncationNotice)], "")+truncationNotice)
		}
		splitIndex := strings.LastIndexByte(text[:maxPartBytes], '\n') + 1
		if splitIndex < maxPartBytes/2 {
			for splitIndex = maxPartBytes; splitIndex > maxPartBytes-utf8.UTFMax && !utf8.RuneStart(text[splitIndex]); {
				splitIndex--
			}
		}
		parts, text = append(parts, text[:splitIndex]), text[splitIndex:]
	}
	return append(parts, text)
}

// Reply implements [chat.Channel].
func (c *Channel) Reply(ctx context.Context, message chat.Message, text string) error {
	for _, part := range splitText(escapeMarkup(text), "\n"+c.Localize("[the rest is too long to send]")) {
		if _, err := c.sendReply(ctx, message, "text", encodeJSON(object{"text": part})); err != nil {
			return err
		}
	}
	return nil
}

// PostCard implements [chat.Channel].
func (c *Channel) PostCard(ctx context.Context, message chat.Message, card chat.Card) (string, error) {
	content, err := c.encodeOpenCard(card)
	if err != nil {
		return "", err
	}
	return c.sendReply(ctx, message, "interactive", content)
}

// SendCard implements [chat.Channel].
func (c *Channel) SendCard(ctx context.Context, userID string, card chat.Card) (id string, err error) {
	content, err := c.encodeOpenCard(card)
	if err != nil {
		return "", err
	}
	body := larkim.NewCreateMessageReqBodyBuilder().ReceiveId(userID).MsgType("interactive").Content(content).Uuid(rand.Text()).Build()
	err = c.sendWithRetry(ctx, userID, func() (*larkcore.ApiResp, larkcore.CodeError, error) {
		response, err := c.client.Im.Message.Create(ctx, larkim.NewCreateMessageReqBuilder().ReceiveIdType("open_id").Body(body).Build())
		if err != nil {
			return nil, larkcore.CodeError{}, err
		}
		if response.Data != nil {
			id = larkcore.StringValue(response.Data.MessageId)
		}
		return response.ApiResp, response.CodeError, nil
	})
	return id, err
}

func (c *Channel) encodeOpenCard(card chat.Card) (string, error) {
	content := encodeJSON(renderCard(card))
	if len(encodeJSON(content)) > maxCardBytes {
		return "", c.LocalizeError("the call is too long to show whole on a card; split it")
	}
	return content, nil
}

// UpdateCard implements [chat.Channel].
func (c *Channel) UpdateCard(ctx context.Context, chatID, id string, card chat.Card) error {
	body := larkim.NewPatchMessageReqBodyBuilder().Content(encodeJSON(renderCard(card))).Build()
	return c.sendWithRetry(ctx, chatID, func() (*larkcore.ApiResp, larkcore.CodeError, error) {
		response, err := c.client.Im.Message.Patch(ctx, larkim.NewPatchMessageReqBuilder().MessageId(id).Body(body).Build())
		if err != nil {
			return nil, larkcore.CodeError{}, err
		}
		return response.ApiResp, response.CodeError, nil
	})
}

func encodeJSON[T object | string](value T) string {
	data, _ := json.Marshal(value) // objects hold only strings, booleans and more objects
	return string(data)
}

func (c *Channel) sendReply(ctx context.Context, message chat.Message, messageType, content string) (id string, err error) {
	// With the same uuid, a retry cannot post twice.
	body := larkim.NewReplyMessageReqBodyBuilder().MsgType(messageType).Content(content).Uuid(rand.Text()).Build()
	err = c.sendWithRetry(ctx, message.Chat, func() (*larkcore.ApiResp, larkcore.CodeError, error) {
		response, err := c.client.Im.Message.Reply(ctx, larkim.NewReplyMessageReqBuilder().MessageId(message.ID).Body(body).Build())
		if err != nil {
			return nil, larkcore.CodeError{}, err
		}
		if response.Data != nil {
			id = larkcore.StringValue(response.Data.MessageId)
		}
		return response.ApiResp, response.CodeError, nil
	})
	return id, err
}

// sendWithRetry calls request within the local rate limits. It also retries after a rate limit
// error, because all bots in a group share its limit.
func (c *Channel) sendWithRetry(ctx context.Context, chatID string, request func() (*larkcore.ApiResp, larkcore.CodeError, error)) error {
	for attempt := 1; ; attempt++ {
		if err := errors.Join(c.getChatLimiter(chatID).Wait(ctx), c.appLimiter.Wait(ctx)); err != nil {
			return err
		}
		delay := time.Second << (attempt - 1)
		response, apiStatus, err := request()
		if err == nil {
			if apiStatus.Code == 0 && response.StatusCode == http.StatusOK {
				return nil
			}
			err = fmt.Errorf("%.200s (Feishu's code %d, HTTP %d)", apiStatus.Msg, apiStatus.Code, response.StatusCode)
			if apiStatus.Code != codeAPIRateLimit && apiStatus.Code != codeMessageRateLimit && response.StatusCode < http.StatusTooManyRequests {
				return err
			}
			if seconds, err := strconv.ParseUint(response.Header.Get("x-ogw-ratelimit-reset"), 10, 16); err == nil {
				delay = time.Duration(seconds) * time.Second
			}
		}
		if attempt == maxAttempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
	}
}

func (c *Channel) getChatLimiter(chatID string) *rate.Limiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chatLimiters[chatID] == nil {
		// A limiter with a full bucket is equivalent to a new one.
		maps.DeleteFunc(c.chatLimiters, func(_ string, l *rate.Limiter) bool { return l.Tokens() >= 1 })
		c.chatLimiters[chatID] = rate.NewLimiter(chatMessagesPerSecond, 1)
	}
	return c.chatLimiters[chatID]
}
